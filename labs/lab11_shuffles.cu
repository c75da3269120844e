// Lab 11. A sum by shuffles.
//
// Add up the n floats of x into *total, which starts at 0. There is a thread for each element, in
// blocks of 128, and the last block is not full. This kernel is right, but each thread takes its
// own turn at the total.
//
// Let each warp add up its 32 numbers first, with no shared memory, and then use one atomic.
// __shfl_down_sync(0xFFFFFFFF, value, gap) gives the value of the lane that is so far ahead. That
// mask promises that all 32 lanes make the call. So what must a thread past the end of x do?
//
// Have it checked with `gpumath lab lab11_shuffles.cu`. Lecture 8, demo 4, has the background.

__global__ void warp_sums(const float *x, float *total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, x[i]);
}
