// Lab 1. A first kernel: add two vectors.
//
// Every thread runs the function below. Make each one add a single pair: c[i] = a[i] + b[i].
//
// A thread finds its i from blockIdx.x, blockDim.x and threadIdx.x. For n = 1,000 the launch is
// add<<<8, 128>>>, so 24 threads must do nothing. It is then tried with another n.
//
// Have it checked with `gpumath lab lab1_vector_add.cu`. Lecture 5, demo 1, has the background.

__global__ void add(const float *a, const float *b, float *c, int n) {
  // your turn
}
