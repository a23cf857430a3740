// A data set and a detector that are small enough to train in a test.
#pragma once

enum { TOY_TRAIN = 24, TOY_VALID = 8, TOY_WIDTH = 48, TOY_HEIGHT = 40 };

// Writes toy.data, toy.names, train.txt, valid.txt, and images/N.png beside images/N.txt. Each
// picture is dark, with one rectangle: class 0 is pure red, and class 1 pure green.
void write_toy_data(void);

// Writes toy.cfg and gives its path. The lines go before the cfg's own,
// and so replace them.
const char *write_toy_cfg(const char *net_lines, const char *head_lines);
