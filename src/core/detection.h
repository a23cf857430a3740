// A detected object.
#pragma once

#include <stdbool.h>

#include "core/box.h"

// A keypoint or a polygon's vertex, in fractions of the picture.
typedef struct {
    float x, y;
    union {
        float confidence; // of a keypoint
        int polygon;      // of a vertex: which of the object's polygons it belongs to, from 0
    };
} GeometryPoint;

// What a pose or segmentation model knows of an object beyond its box. It is one block of memory:
// this, then the keypoints, then the vertices of one polygon after another.
typedef struct {
    int keypoint_count, vertex_count;
    bool has_mask; // also if the mask is empty
} Geometry;

// One class of one predicted box. A box can keep several classes.
typedef struct {
    Box box; // in fractions of the picture, not clipped
    float confidence;
    int class_id;
    int slot;           // which box of the network it is, counting through all heads
    int first_extra;    // during post-processing: see ops/extras.h
    Geometry *geometry; // may be NULL; it lasts as long as the array that holds the detection
} Detection;

static inline GeometryPoint *geometry_keypoints(const Geometry *geometry) {
    return (GeometryPoint *)(geometry + 1);
}

static inline GeometryPoint *geometry_vertices(const Geometry *geometry) {
    return geometry_keypoints(geometry) + geometry->keypoint_count;
}

// 0 for NULL.
static inline size_t geometry_bytes(const Geometry *geometry) {
    return geometry ? sizeof *geometry + sizeof(GeometryPoint) * ((size_t)geometry->keypoint_count +
                                                                  (size_t)geometry->vertex_count)
                    : 0;
}

// The number of vertices of the polygon that starts at vertex `first`.
static inline int polygon_length(const Geometry *geometry, int first) {
    const GeometryPoint *vertices = geometry_vertices(geometry);
    int end = first;
    while (end < geometry->vertex_count && vertices[end].polygon == vertices[first].polygon)
        end++;
    return end - first;
}
