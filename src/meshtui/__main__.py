from meshtui.cli import main

main()
