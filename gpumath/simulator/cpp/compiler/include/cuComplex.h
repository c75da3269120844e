// gpumath's stand-in for CUDA's header of this name.
#pragma once

#define GPUMATH_COMPLEX(Complex, T, f) \
  typedef T##2 Complex; \
  GPUMATH_BOTH Complex make_##Complex(T real, T imaginary) { return {real, imaginary}; } \
  GPUMATH_BOTH T cuCreal##f(Complex z) { return z.x; } \
  GPUMATH_BOTH T cuCimag##f(Complex z) { return z.y; } \
  GPUMATH_BOTH T cuCabs##f(Complex z) { return hypot##f(z.x, z.y); } \
  GPUMATH_BOTH Complex cuConj##f(Complex z) { return {z.x, -z.y}; } \
  GPUMATH_BOTH Complex cuCadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; } \
  GPUMATH_BOTH Complex cuCsub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; } \
  GPUMATH_BOTH Complex cuCmul##f(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  GPUMATH_BOTH Complex cuCfma##f(Complex a, Complex b, Complex c) { return cuCadd##f(cuCmul##f(a, b), c); } \
  GPUMATH_BOTH Complex cuCdiv##f(Complex a, Complex b) { \
    T size = cuCabs##f(b); \
    return cuCmul##f({a.x / size, a.y / size}, {b.x / size, -b.y / size}); \
  }
GPUMATH_COMPLEX(cuFloatComplex, float, f)
GPUMATH_COMPLEX(cuDoubleComplex, double, )
typedef cuFloatComplex cuComplex;
GPUMATH_BOTH cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
