from evo2.cli.main import main

main()
