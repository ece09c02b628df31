from stowage_cli.main import main

main()
