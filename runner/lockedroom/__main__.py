from lockedroom.cli import main

main(prog_name="lockedroom")
