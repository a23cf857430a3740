#include "output/geometry_records.h"

static void print_keypoints(FILE *stream, const Geometry *geometry, double width, double height,
                            bool is_flat) {
    if (geometry->keypoint_count == 0)
        return;
    fputs(",\"keypoints\":[", stream);
    for (int i = 0; i < geometry->keypoint_count; i++) {
        GeometryPoint point = geometry_keypoints(geometry)[i];
        fprintf(stream, "%s%s%.2f,%.2f,%.6f%s", i ? "," : "", is_flat ? "" : "[", point.x * width,
                point.y * height, point.confidence, is_flat ? "" : "]");
    }
    fputc(']', stream);
}

// A mask has hundreds of these, and printf takes several times as long over a float.
static void print_coordinate(FILE *stream, char before, double pixels) {
    long hundredths = lround(100 * pixels);
    fprintf(stream, "%c%ld.%02ld", before, hundredths / 100, hundredths % 100);
}

static void print_polygons(FILE *stream, const char *key, const Geometry *geometry, double width,
                           double height) {
    if (!geometry->has_mask)
        return;
    fprintf(stream, ",\"%s\":[", key);
    const GeometryPoint *vertices = geometry_vertices(geometry);
    for (int first = 0, end; first < geometry->vertex_count; first = end) {
        end = first + polygon_length(geometry, first);
        if (first)
            fputc(',', stream);
        for (int i = first; i < end; i++) {
            print_coordinate(stream, i == first ? '[' : ',', vertices[i].x * width);
            print_coordinate(stream, ',', vertices[i].y * height);
        }
        fputc(']', stream);
    }
    fputc(']', stream);
}

void print_json_geometry(FILE *stream, const Geometry *geometry, int width, int height) {
    if (!geometry)
        return;
    print_keypoints(stream, geometry, width, height, false);
    print_polygons(stream, "polygons", geometry, width, height);
}

void print_coco_geometry(FILE *stream, const Geometry *geometry, int width, int height) {
    if (!geometry)
        return;
    print_keypoints(stream, geometry, width, height, true);
    print_polygons(stream, "segmentation", geometry, width, height);
}
