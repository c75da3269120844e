// In place of the C library's, which is different on each system, and only for the host.
#ifdef __cplusplus
extern "C"
#endif
#ifdef __CUDA__
__attribute__((host, device))
#endif
__attribute__((noreturn)) void gpumath_assert(const char *claim);

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : gpumath_assert(#__VA_ARGS__))
#endif
