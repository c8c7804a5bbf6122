from corewatt.cli import main

main(prog_name="corewatt")
