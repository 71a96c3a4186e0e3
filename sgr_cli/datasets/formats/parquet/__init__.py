"""Read Parquet files (`reader`), and write one anew with corrections (`editing`).

`metadata` interprets what pandas and Hugging Face store in a file's schema.
"""
