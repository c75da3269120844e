// In place of clang's, which declares posix_memalign again, and for the host alone.
#pragma once
#include <stdlib.h>
