from exactsend.cli import main

main()
