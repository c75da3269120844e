// Lab 5. Bank conflicts.
//
// A block is one warp, and finds the largest number in each of 32 rows of 64. It loads the rows
// into shared memory, which keeps the global loads coalesced, and then each thread walks along one
// row.
//
// The answer is right, but shared memory is slow here. Word n is in bank n % 32. Which banks do the
// 32 threads want at one moment? There is a cure of one character, and another that takes no more
// memory.
//
// Have it checked with `gpumath lab lab5_bank_conflicts.cu`. Lecture 5, demo 5, has the background.

__global__ void row_maxima(const float *x, float *maxima) {
  __shared__ float rows[32][64];
  int t = threadIdx.x, top = 32 * blockIdx.x;
  for (int i = 0; i < 32; i++)
    for (int j = t; j < 64; j += 32)
      rows[i][j] = x[(top + i) * 64 + j];
  __syncthreads();
  float largest = rows[t][0];
  for (int j = 1; j < 64; j++)
    largest = fmaxf(largest, rows[t][j]);
  maxima[top + t] = largest;
}
