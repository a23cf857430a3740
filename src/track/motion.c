#include "track/motion.h"

// Variances, in squared box sizes. The last two grow by this much with each frame.
#define MEASUREMENT_NOISE 2.5e-3F
#define STARTING_VELOCITY_NOISE 1e-2F
#define POSITION_NOISE 4e-4F
#define VELOCITY_NOISE 4e-5F
// Size has no velocity, since its quick changes come mostly from occlusion.
#define SIZE_GAIN 0.35F

Motion motion_start(Box box) {
    return (Motion){.x = box.x,
                    .y = box.y,
                    .position_variance = MEASUREMENT_NOISE,
                    .velocity_variance = STARTING_VELOCITY_NOISE,
                    .width = box.width,
                    .height = box.height};
}

Box motion_predict(const Motion *motion, int frames) {
    return (Box){motion->x + motion->x_velocity * (float)frames,
                 motion->y + motion->y_velocity * (float)frames, motion->width, motion->height};
}

void motion_update(Motion *motion, Box box, int frames) {
    float time = (float)frames, noise = VELOCITY_NOISE * time;
    motion->position_variance += time * (2 * motion->covariance + POSITION_NOISE +
                                         time * (motion->velocity_variance + noise / 3));
    motion->covariance += time * (motion->velocity_variance + noise / 2);
    motion->velocity_variance += noise;

    float total = motion->position_variance + MEASUREMENT_NOISE;
    float position_gain = motion->position_variance / total;
    float velocity_gain = motion->covariance / total;
    Box predicted = motion_predict(motion, frames);
    motion->x = predicted.x + position_gain * (box.x - predicted.x);
    motion->y = predicted.y + position_gain * (box.y - predicted.y);
    motion->x_velocity += velocity_gain * (box.x - predicted.x);
    motion->y_velocity += velocity_gain * (box.y - predicted.y);
    motion->velocity_variance -= velocity_gain * motion->covariance;
    motion->covariance *= 1 - position_gain;
    motion->position_variance *= 1 - position_gain;

    float size_gain = 1 - powf(1 - SIZE_GAIN, time);
    motion->width += size_gain * (box.width - motion->width);
    motion->height += size_gain * (box.height - motion->height);
}
