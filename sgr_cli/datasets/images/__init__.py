"""Read image files.

`folders` makes a data set of the images in a folder, `layouts` infers their classes and splits from
their paths, and `pixels` decodes them when their pixels are needed.
"""
