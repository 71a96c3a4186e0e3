"""Apply a person's verdicts to a data set, and write the corrected data.

verdicts/          reads and writes files of verdicts, and finds the sample that each is about
fix_plan.py        decides which labels change and which samples are removed
output.py          chooses and checks the output, and writes tables and files of labels
class_folders.py   writes images into one folder per class
"""
