from backtrail.launcher import main

main()
