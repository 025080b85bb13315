/* Compiled, and never run, for 32 and 64 bits and with each way to align a 64-bit number.
 * src/layout.rs holds the library to the same sizes, and shows that they leave no room for padding. */
#include <cpuscope.h>

_Static_assert(sizeof(cpuscope_usage) == 320, "cpuscope_usage");
_Static_assert(sizeof(cpuscope_sample) == 40, "cpuscope_sample");
_Static_assert(sizeof(cpuscope_row) == 128, "cpuscope_row");
