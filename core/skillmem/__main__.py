from skillmem.cli import main

main()
