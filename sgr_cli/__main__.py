from sgr_cli.cli import program

if __name__ == "__main__":
    program()
