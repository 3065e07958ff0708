from feedloom.cli.main import run

run()
