// gpumath's stand-in for CUDA's header of this name.
#include "../nvToolsExt.h"
