// What the fake device's streams do: plain C, on views of any number format.
#pragma once

enum { FAKE_CHANNEL_ALIGNMENT = 8 };

// The requests are a Step, a Fitting and a Postprocessing.
void perform_step(const void *request);
void perform_fitting(const void *request);
void perform_augmentation(const void *request);
void perform_postprocessing(const void *request);
