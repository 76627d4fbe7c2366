from iceblink.cli.main import main

main()
