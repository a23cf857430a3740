// What the fake device's streams do: plain C, on views of any number format.
#pragma once

enum { FAKE_CHANNEL_ALIGNMENT = 8 };

void perform_step(const void *step);
void perform_fitting(const void *fitting);
void perform_search(const void *search);
