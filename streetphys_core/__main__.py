from streetphys_core.cli import main

main()
