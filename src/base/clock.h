// Time, for benchmarks and progress.
#pragma once

double clock_seconds(void);

// Sorts the samples.
double median_of(double *samples, int count);
