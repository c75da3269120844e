// Lab 3. Coalescing: the right answer, at five times the cost.
//
// This kernel adds a bias to each row of an n x n matrix, as a neural network's layer does. Its
// answer is right. Have it checked, and read how many sectors its last line takes. Then mend it.
//
// Each element has a thread, in blocks of 32 x 32. A warp is 32 threads with neighbouring
// threadIdx.x. In memory, an element's neighbour is the next one along its row.
//
// Have it checked with `gpumath lab lab3_coalescing.cu`. Lecture 5, demos 1 and 4, has the
// background.

__global__ void add_bias(const float *x, const float *bias, float *y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int col = blockIdx.y * blockDim.y + threadIdx.y;
  y[row * n + col] = x[row * n + col] + bias[col];
}
