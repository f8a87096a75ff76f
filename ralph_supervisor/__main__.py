from ralph_supervisor.cli.ralph import main

main(prog_name="ralph")
