from gpumath.commands.main import main

main()
