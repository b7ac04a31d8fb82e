from pocbounds.cli import main

main()
