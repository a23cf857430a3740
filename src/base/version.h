#pragma once

#define NN_VERSION "0.1.0"
