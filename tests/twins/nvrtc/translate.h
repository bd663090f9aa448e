#ifndef TWIN_TRANSLATE_H
#define TWIN_TRANSLATE_H

#include <stdio.h>

// Writes preprocessed CUDA C++ as the plain C++ that language.h expects, line for line.
void translate(const char *source, FILE *out);

#endif
