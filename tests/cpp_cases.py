"""Kernels that each use a few of CUDA's features, with what NumPy says they give.

Each body is run by 2 blocks of 64 threads. It has t, its index i, n = ints[i] and x = floats[i], and
returns a number. They are compiled by clang, by nvcc, and for a real GPU.
"""

import math
import random

import ml_dtypes
import numpy as np

F, H, B = np.float32, np.float16, ml_dtypes.bfloat16
i = np.arange(128, dtype=np.int64)
t, lane = i % 64, i % 32
n = np.random.default_rng(0).integers(-(2**31), 2**31, 128).astype(np.int32)
n[:6] = 0, 1, -1, 2**31 - 1, -(2**31), 255
u, wide = n.view(np.uint32), n.astype(np.int64)
x = (np.random.default_rng(1).standard_normal(128) * 4).astype(F)
x[:4] = 0.5, -2.5, 1.5, 1e-3


def each(function, *values):
    return np.array([*map(function, *[v.tolist() for v in values])])


def by(size, values, join):
    return np.repeat(join(values.reshape(-1, size), axis=1), size)


PRELUDE = """
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
#define ALL 0xFFFFFFFF
__constant__ float weights[3] = {0.25f, 0.5f, -1};
__device__ int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
__device__ const char *names[] = {"zero", "one"};
struct Odd { char c; double d; short s[3]; };
template <int N, class T> __device__ T power(T v) { if constexpr (N) return v * power<N - 1>(v); else return 1; }
template <class Work> __device__ int twice(Work work, int v) { return work(work(v)); }
__device__ __attribute__((noinline)) Odd odd(int v, Odd given) { given.s[v & 1] = 7; given.d += v; return given; }
__device__ int fib(int v) { return v < 2 ? v : fib(v - 1) + fib(v - 2); }
__device__ int plus_1(int v) { return v + 1; }
__device__ int minus_1(int v) { return v - 1; }
__device__ int (*const steps[])(int) = {plus_1, minus_1};
struct Shape { __device__ virtual int sides() const { return 0; } };
struct Square : Shape { __device__ int sides() const override { return 4; } };
extern __shared__ int dynamic[];
"""
FIB = np.array([0, 1, 1, 2, 3, 5, 8, 13])
EXACT = {
    "return n / 7 + n % -5;": np.trunc(wide / 7) + np.fmod(wide, 5),
    "return n / (t + 1) + (unsigned)n % (t + 3) * 0.5;": np.trunc(wide / (t + 1)) + u % (t + 3) / 2,
    "return (n >> t % 32) + ((unsigned)n << t % 32) * 0.5;": (n >> lane) + (u << lane.astype("u4")) / 2,
    "return (signed char)n + (unsigned short)n + (short)(n >> 9);": n.astype("i1") + wide % 2**16 + (n >> 9).astype("i2"),
    "return (long long)n * n % 1000003 + __mulhi(n, 12345);": wide * wide % 1000003 + (wide * 12345 >> 32),
    "return __umul64hi(n * 0x100000001ull, ~0ull) >> 12;": each(lambda v: (v * 0x100000001 % 2**64 * (2**64 - 1)) >> 76, n),
    "return __popc(n) + 100 * __clz(n) + 10000 * __ffs(n);": each(lambda v: v.bit_count() + 100 * (32 - v.bit_length()) + 10000 * (v & -v).bit_length(), u),
    "return __brev(n);": each(lambda v: int(f"{v:032b}"[::-1], 2), u),
    "return __byte_perm(n, 0, 0x0123) ^ __byte_perm(n, 0, 0x4442);": u.byteswap() ^ (u >> 16 & 255),
    "return (unsigned)n << 5 | (unsigned)n >> 27;": u << 5 | u >> 27,
    "return min(n, t) + (double)max((unsigned)n, 9u) + abs(n / 2);": np.minimum(n, t) + np.maximum(u, 9) + abs(wide) // 2,
    "return (int)x + __float2int_rn(x) * 100 + __float2int_rd(x) * 10000;": np.trunc(x) + 100 * np.rint(x) + 10000 * np.floor(x),
    "return __float2int_rz(x * 1e9f);": np.clip(np.trunc((x * F(1e9)).astype(float)), -(2**31), 2**31 - 1),
    "return roundf(x) + ceilf(x) * 64 + truncf(x) * 4096;": np.trunc(x + np.copysign(0.5, x)) + 64 * np.ceil(x) + 4096 * np.trunc(x),
    "float whole; return lroundf(x) + llrintf(x) * 64 + modff(x, &whole);": (np.trunc(x + np.copysign(F(0.5), x)) + 64 * np.rint(x) + np.modf(x)[0]),
    "__shared__ volatile half s[64]; s[t] = __float2half(x); half h = s[t]; return (float)++h;": x.astype(H) + H(1),
    "return fmaf(x, x, -x * 3);": (x.astype(float) ** 2 + (-x * F(3))).astype(F),
    "return fminf(x, NAN) + (x != x) + isinf(x / 0.f) + signbit(x) * 0;": x + F(1),
    "return sqrtf(fabsf(x)) / x;": np.sqrt(abs(x)) / x,
    "return copysignf(__saturatef(x), -x);": np.copysign(np.clip(x, 0, 1), -x),
    "return __float_as_uint(x) >> 23;": x.view("u4") >> 23,
    "return __fadd_rz(fabsf(x), -1e-30f);": np.nextafter(abs(x), F(0)),
    "half h = x; return (float)(h * h);": x.astype(H) * x.astype(H),
    "half h = x; return __half2float(__hfma(h, h, h));": (x.astype(H).astype(float) ** 2 + x.astype(H)).astype(H),
    "half2 h = __hadd2(__floats2half2_rn(x, t), __float2half2_rn(0.1f)); return __low2float(h) + __high2float(h);": (x.astype(H) + H(0.1)).astype(F) + (t.astype(H) + H(0.1)),
    "__nv_bfloat16 b = x; return (float)(b + __float2bfloat16(3.1f));": (x.astype(B) + B(3.1)).astype(F),
    "return weights[t % 3] * table[t & 1][t % 3] + names[t & 1][1];": np.array([0.25, 0.5, -1])[t % 3] * (t % 2 * 3 + t % 3 + 1) + np.where(t % 2, ord("n"), ord("e")),
    "float4 v = ((const float4 *)floats)[i / 4]; return v.x - v.w;": x[i // 4 * 4] - x[i // 4 * 4 + 3],
    "uchar4 v = ((const uchar4 *)ints)[i]; return v.y + 256 * v.w;": (u >> 8 & 255) + 256 * (u >> 24),
    "return power<3>(t) + twice([=](int v) { return v * 2 + t; }, i);": t**3 + 4 * i + 3 * t,
    "Odd o = odd(t, Odd{1, 0.5, {2, 3, 4}}); return o.c + o.d + o.s[1];": 1.5 + t + np.where(t % 2, 7, 3),
    "return fib(t % 8);": FIB[t % 8],
    "return steps[t & 1](i);": i + 1 - 2 * (t % 2),
    "Shape a; Square b; const Shape *volatile s = t & 1 ? &b : &a; return s->sides();": 4 * (t % 2),
    "int own[9]; for (int k = 0; k < 9; k++) own[(k + t) % 9] = k; return own[(unsigned)n % 9];": (u % 9 - t) % 9,
    "char own[40]; memset(own, t, 40); memcpy(own + (t & 4), &n, 4); return own[t & 4] + own[20 + t % 9];": n.astype("i1") + t,
    "int *p = (int *)malloc(8); p[1] = t; int v = ((volatile int *)p)[1]; free(p); return v;": t,
    "switch (t % 7) { case 0: return 5; case 1: x = 1; case 2: return x; case 4: return ints[0]; case 5: return -i; } return 9;": np.choose(t % 7, [5, 1, x, 9, 0, -i, 9]),
    "__shared__ float s[64]; s[t] = x; __syncthreads(); return s[63 - t];": x[i ^ 63],
    "dynamic[t] = n; __syncthreads(); return ((short *)dynamic)[t];": n.view("i2").reshape(2, -1)[:, :64].ravel(),
    "__shared__ int s[64]; s[t] = t; __syncthreads(); const int *p = t & 1 ? s : ints; return p[t];": np.where(t % 2, t, n[t]),
    "return __syncthreads_count(x > 0) + 100 * !!__syncthreads_or(i == 3) + 1000 * !!__syncthreads_and(i > 3);": by(64, x > 0, np.sum) + np.where(i < 64, 100, 1000),
    "return __shfl_down_sync(ALL, x, 3) + (double)__shfl_up_sync(ALL, x, 1, 8);": x[i + 3 * (lane < 29)].astype(float) + x[i - (i % 8 > 0)],
    "return __shfl_xor_sync(ALL, n * 0.1, 5) + __shfl_sync(ALL, t, 2, 16);": n[i ^ 5] * 0.1 + t // 16 * 16 + 2,
    "return __ballot_sync(ALL, x > 0) + 0.5 * !!__any_sync(ALL, i == 40) + 0.25 * !!__all_sync(ALL, i > 40);": by(32, (x > 0) * 2**lane, np.sum) + 0.5 * (i // 32 == 1) + 0.25 * (i >= 64),
    "return __match_any_sync(ALL, t / 4);": 15 << (lane // 4 * 4),
    "__shared__ int s[2]; if (t < 2) s[t] = 0; __syncthreads(); atomicAdd(s, t); atomicMax(s + 1, n); __syncthreads(); return s[t & 1];": np.where(t % 2, by(64, n, np.max), 63 * 32),
    "__shared__ unsigned s; if (!t) s = 0; __syncthreads(); atomicInc(&s, 9); __syncthreads(); atomicSub(&s, 1); __syncthreads(); return (int)s;": 0 * i + 4 - 64,
    "__shared__ int s; if (!t) s = 0; __syncthreads(); int old = s, seen; do seen = old, old = atomicCAS(&s, seen, seen + t); while (old != seen); __syncthreads(); return s;": 0 * i + 63 * 32,
    "auto tile = cg::tiled_partition<16>(cg::this_thread_block()); return cg::reduce(tile, t, cg::plus<int>()) + 1000 * tile.meta_group_rank() + tile.shfl(i, 1) / 256.0;": by(16, t, np.sum) + t // 16 * 1000 + (i // 16 * 16 + 1) / 256,
    "auto block = cg::this_thread_block(); dynamic[block.thread_rank()] = i; block.sync(); return dynamic[block.size() - 1 - t];": i ^ 63,
    'unsigned v; asm("mov.u32 %0, %%laneid;" : "=r"(v)); return v + warpSize + gridDim.x;': lane + 34,
}  # fmt: skip
real = x.astype(float)
CLOSE = {
    "return expf(x) + __expf(-x) + exp2f(x);": np.exp(real) + np.exp(-real) + 2**real,
    "return logf(fabsf(x)) + 30 + log10f(x * x);": np.log(abs(real)) + 30 + np.log10(real**2),
    "return 5 + sinf(x) + cos((double)x) + tanhf(x) + atan2f(x, 3);": 5 + np.sin(real) + np.cos(real) + np.tanh(real) + np.arctan2(real, 3),
    "return powf(fabsf(x), 1.5f) + rsqrtf(x * x + 1) + hypotf(x, 2);": abs(real) ** 1.5 + (real**2 + 1) ** -0.5 + np.hypot(real, 2),
    "return 3 + erff(x) + fmodf(x, 1.5f) + ldexpf(x * x, 3);": 3 + each(math.erf, real) + np.fmod(real, 1.5) + 8 * real**2,
    "float s, c; sincosf(x, &s, &c); return 4 + s + c + sinpif(x);": 4 + np.sin(real) + np.cos(real) + np.sin(np.pi * real),
    "return erf(erfinv(x / 20.0));": real / 20,
    "return std::sqrt(std::abs(x)) + std::exp(x / 9) + pow(x, 2);": abs(real) ** 0.5 + np.exp(real / 9) + real**2,
}  # fmt: skip
CASES = EXACT | CLOSE
SOURCE = PRELUDE + "".join(
    f"__device__ double body{k}(const int *ints, const float *floats, int t, int i, int n, float x) {{\n{body}\n}}\n"
    f'extern "C" __global__ void case{k}(const int *ints, const float *floats, double *out) {{\n'
    "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    f"out[i] = body{k}(ints, floats, threadIdx.x, i, ints[i], floats[i]);\n}}\n"
    for k, body in enumerate(CASES)
)


def check_each(kernel_named, to_device=np.copy, to_host=np.asarray):
    """Gives the bodies whose results are wrong."""
    wrong = []
    for k, (body, expected) in enumerate(CASES.items()):
        arrays = tuple(map(to_device, (n, x, np.full(128, np.nan))))
        report = kernel_named(f"case{k}")((2,), (64,), arrays, shared_mem=256)
        tolerance = 1e-5 if body in CLOSE else 1e-15
        is_right = np.allclose(to_host(arrays[2]), np.asarray(expected, float), tolerance, 0)
        wrong += (
            []
            if is_right and not (report and report.problems)
            else [(body, report and report.problems)]
        )
    return wrong


def random_function(name, seed):
    """With nested control flow, integers of each width, and nothing that C++ leaves undefined."""
    rng, labels = random.Random(seed), iter(range(999))

    def value(depth=2):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(["a", "b", "c", "i", "i", "n", "in[i]", f"{rng.randrange(40)}u"])
        p, q = value(depth - 1), value(depth - 1)
        return rng.choice([
            f"({p} {rng.choice('+-*^&|')} {q})", f"({p} + {q})", f"({p} - {q})",
            f"({p} {rng.choice('/%')} ({q} | 1))", f"({p} {rng.choice(['<<', '>>'])} {q} % 32)",
            f"(unsigned)((int){p} >> {rng.randrange(32)})", f"(unsigned)((int){p} / {rng.randint(2, 9)})",
            f"(unsigned)({rng.choice(['signed char', 'short', 'unsigned char'])}){p}",
            f"(unsigned)((long long)(int){p} * {q} >> 7)", f"({test(0)} ? {p} : {q})",
            f"own[{p} % 4]", f"in[{p} % 128]", f"(unsigned)(({p} % 999) / 7.f)",
        ])  # fmt: skip

    def test(depth=1):
        p, q, order = value(depth), value(depth), rng.choice(["<", ">=", "!=", "=="])
        plain = [
            f"{p} % 3 {order} 1",
            f"(int){p} {order} (int){q}",
            f"{p} {order} {q}",
            f"i < {rng.randrange(128)}",
        ]
        return f"({rng.choice(plain)}{f' {rng.choice(JOINS)} {test(0)}' if depth and rng.random() < 0.3 else ''})"

    def block(depth, in_loop):
        return (
            "{\n" + "\n".join(statement(depth, in_loop) for _ in range(rng.randint(1, 3))) + "\n}"
        )

    def statement(depth, in_loop):
        kind, k = rng.randrange(10 if depth else 3), f"k{next(labels)}"
        if kind < 2:
            return f"{rng.choice(['a', 'b', 'c', f'own[{value(0)} % 4]'])} {rng.choice(['=', '+=', '^='])} {value()};"
        if kind == 2:
            return f"if {test()} {rng.choice([f'return {value()};', 'goto end;', *['break;', 'continue;'] * 2 * in_loop])}"
        if kind < 6:
            return (
                f"if {test()} {block(depth - 1, in_loop)}"
                + f" else {block(depth - 1, in_loop)}" * (kind > 3)
            )
        if kind < 8:
            return f"for (unsigned {k} = {value(0)} % 3; {k} < {value(1)} % 6; {k}++) {{ c += {k}; {block(depth - 1, True)} }}"
        if kind == 8:
            return f"{{ int {k} = 0; do {block(depth - 1, True)} while (++{k} < 4 && {test()}); }}"
        cases = "".join(
            f"case {n}: {statement(depth - 1, in_loop)} {'break;' * rng.randrange(2)}\n"
            for n in range(4)
        )
        return f"switch ({value(1)} % 5) {{\n{cases}}}"

    return (
        f"__host__ __device__ unsigned {name}(const unsigned *in, unsigned i, unsigned n) {{\n"
        "unsigned a = in[i], b = i, c = n, own[4] = {1, i, n, a};\n"
        f"{block(3, False)}{block(2, False)}\nend: return a + 3 * b + 5 * c + own[i % 4];\n}}\n"
    )


JOINS = ["&&", "||"]


def random_program(seeds):
    """It prints each function whose results differ between the device and the host."""
    return (
        "".join(random_function(f"f{seed}", seed) for seed in seeds)
        + f"""
    template <unsigned (*f)(const unsigned *, unsigned, unsigned)>
    __global__ void run(const unsigned *in, unsigned *out, unsigned n) {{
      unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
      out[i] = f(in, i, n);
    }}
    #define TRY(f) {{ run<f><<<2, 64>>>(in, out, 77); cudaDeviceSynchronize(); int wrong = 0; \\
      for (int i = 0; i < 128; i++) wrong += out[i] != f(in, i, 77), sum += out[i] != out[0]; \\
      if (wrong) printf(#f " differs\\n"); }}
    int main() {{
      unsigned *in, *out, sum = 0;
      cudaMallocManaged(&in, 512), cudaMallocManaged(&out, 512);
      for (unsigned i = 0; i < 128; i++) in[i] = i * i * 2654435761u >> i % 29;
      {" ".join(f"TRY(f{seed})" for seed in seeds)}
      printf("varied %u\\n", sum);
    }}"""
    )
