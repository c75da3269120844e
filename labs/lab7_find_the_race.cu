// Lab 7. Find the race.
//
// One block of 128 threads smooths 128 numbers four times, each time replacing one by the mean of
// itself and its two neighbours, round a ring. On the simulator its answer is right, and it even
// has a barrier. On a GPU it would be right most of the time, which is worse than never.
//
// First ask: can a fast warp overwrite a number that a slow one has yet to read?
//
// Have it checked with `gpumath lab lab7_find_the_race.cu`. Lecture 5, demo 5, has the background.

__global__ void smooth(const float *x, float *y) {
  __shared__ float ring[128];
  int t = threadIdx.x;
  ring[t] = x[t];
  for (int round = 0; round < 4; round++) {
    __syncthreads();
    ring[t] = (ring[(t + 127) % 128] + ring[t] + ring[(t + 1) % 128]) / 3;
  }
  y[t] = ring[t];
}
