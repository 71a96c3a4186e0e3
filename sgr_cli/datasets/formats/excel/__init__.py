"""Read Excel workbooks, and edit them without losing anything else that they hold.

`reader` reads a sheet with calamine. `editing` changes labels and drops rows in the sheet's XML,
and `scrubbing` then erases the copies that a workbook keeps of the dropped cells. Both build on
`ooxml`, which knows the file format.
"""
