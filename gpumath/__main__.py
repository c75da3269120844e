from gpumath.launcher import main

main()
