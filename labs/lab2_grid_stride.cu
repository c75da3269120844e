// Lab 2. More elements than threads.
//
// There are 10,000 elements, and the launch, triple<<<2, 128>>>, has only 256 threads. So each
// thread has to loop. Make y[i] = 3 * x[i], for any n.
//
// On a CPU you would give each thread a run of neighbouring elements. Think instead of what the 32
// threads of one warp touch at one moment. There are gridDim.x * blockDim.x threads in all.
//
// Have it checked with `gpumath lab lab2_grid_stride.cu`. Lecture 5, demo 4, has the background.

__global__ void triple(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = 3 * x[i];  // this does only the first 256
}
