// gpumath's stand-in for CUDA's header of this name.
#pragma once
// These only mark stretches of time for a profiler to draw.
inline int nvtxRangePushA(const char *) { return 0; }
inline int nvtxRangePush(const char *) { return 0; }
inline int nvtxRangePop() { return 0; }
inline void nvtxMarkA(const char *) {}
