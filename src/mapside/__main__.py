from mapside.cli import main

main()
