// Lab 12. A softmax that cannot overflow.
//
// Softmax turns a row of scores into shares: the exponential of each, over the sum of them all.
// Each row is n long, and has one block, of a single warp. This kernel has two faults.
//
// The exponential of a score over 88 is too large for a float, and that of one under -104 is 0.
// Take the row's largest score from each first, which changes no share. Mind that all may be
// negative.
//
// And every lane reads the whole row. Let each take every 32nd score, and combine what the lanes
// found with __shfl_xor_sync(0xFFFFFFFF, value, gap). That swaps values with the lane whose number
// differs in the bit `gap`, so after gaps of 16, 8, 4, 2 and 1 every lane has the result.
//
// Have it checked with `gpumath lab lab12_softmax.cu`. Lecture 6, demo 4, and lecture 8, demo 4,
// have the background.

__global__ void softmax(const float *scores, float *shares, int n) {
  int start = blockIdx.x * n, lane = threadIdx.x;
  float total = 0;
  for (int j = 0; j < n; j++) total += expf(scores[start + j]);
  for (int j = lane; j < n; j += 32) shares[start + j] = expf(scores[start + j]) / total;
}
