from bucketload.cli.app import main

main()
