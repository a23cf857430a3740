// What the runner and the tests' fixture need of each other.
#pragma once

// In test.c. The last two are cmocka's setup and teardown.
void prepare_fixture(void);
int enter_test(void **state);
int leave_test(void **state);

// In runner.c. Workers take turns on the GPU: this holds it until the test ends.
void reserve_gpu(void);
