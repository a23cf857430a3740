#include "output/chart.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"

enum { MARGIN = 56, PLOT_WIDTH = 640, PLOT_HEIGHT = 320, LEGEND_WIDTH = 200, LEGEND_ROWS = 20 };
enum { CELL = 32, NAMES_ROOM = 180 };

void print_markup_text(FILE *stream, const char *text) {
    for (int length; *text; text += max_int(length, 1)) {
        length = character_length(text);
        bool is_noncharacter =
            !strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3);
        if (length == 0 || (unsigned char)*text < ' ' || is_noncharacter)
            fputc('?', stream);
        else if (strchr("<>&", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fwrite(text, 1, (size_t)length, stream);
    }
}

static void write_text(FILE *svg, double x, double y, const char *attributes, const char *text) {
    fprintf(svg, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    print_markup_text(svg, text);
    fputs("</text>\n", svg);
}

static void write_number(FILE *svg, double x, double y, const char *attributes, double value) {
    fprintf(svg, "<text x=\"%.1f\" y=\"%.1f\" %s>%.7g</text>\n", x, y, attributes, value);
}

static void open_svg(FILE *svg, SvgKind kind, int width, int height) {
    fprintf(svg,
            "<svg%s width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" "
            "font-size=\"%d\">\n<rect width=\"%d\" height=\"%d\" fill=\"white\"/>\n",
            kind == SVG_FILE ? " xmlns=\"http://www.w3.org/2000/svg\"" : "", width, height, width,
            height, kind == SVG_FILE ? 12 : 15, width, height);
}

// 1, 2 or 5 times a power of ten, which divides the axis into at most ten.
static double tick_step(double end) {
    double unit = pow(10, floor(log10(end / 10)));
    return unit * (end <= 10 * unit ? 1 : end <= 20 * unit ? 2 : end <= 50 * unit ? 5 : 10);
}

static double plot_x(const Plot *plot, double x) {
    return PLOT_WIDTH * fmin(x / plot->x_end, 1);
}

static double plot_y(const Plot *plot, double y) {
    return PLOT_HEIGHT * (1 - fmin(y / plot->y_end, 1));
}

static void write_axes(FILE *svg, const Plot *plot) {
    double x_step = tick_step(plot->x_end), y_step = tick_step(plot->y_end);
    for (int i = 0; i * x_step <= plot->x_end * 1.0001; i++) {
        double x = plot_x(plot, i * x_step);
        fprintf(svg, "<path d=\"M%.1f 0V%d\" stroke=\"#ddd\"/>\n", x, PLOT_HEIGHT);
        write_number(svg, x, PLOT_HEIGHT + 16, "text-anchor=\"middle\"", i * x_step);
    }
    for (int i = 0; i * y_step <= plot->y_end * 1.0001; i++) {
        double y = plot_y(plot, i * y_step);
        fprintf(svg, "<path d=\"M0 %.1fH%d\" stroke=\"#ddd\"/>\n", y, PLOT_WIDTH);
        write_number(svg, -6, y + 4, "text-anchor=\"end\"", i * y_step);
    }
    write_text(svg, 0, -12, "font-weight=\"bold\"", plot->title);
    write_text(svg, PLOT_WIDTH / 2., PLOT_HEIGHT + 34, "text-anchor=\"middle\"", plot->x_title);
}

static void write_series(FILE *svg, const Plot *plot, int index) {
    static const char *const colours[] = {"#1f5fb4", "#e0700a", "#22902c", "#d02728", "#8457bd",
                                          "#8c564b", "#d357b2", "#606060", "#9c9d12", "#079eaf"};
    const Series *series = &plot->series[index];
    int column = index / LEGEND_ROWS, x = PLOT_WIDTH + 16 + column * LEGEND_WIDTH;
    int y = 8 + index % LEGEND_ROWS * 16;
    fprintf(svg,
            "<path fill=\"none\" stroke=\"%s\" stroke-width=\"1.5\" stroke-linecap=\"round\"%s "
            "d=\"M%d %dh20",
            colours[index % 10], index / 10 % 2 ? " stroke-dasharray=\"5 4\"" : "", x, y);
    for (int i = 0; i < series->count; i++)
        fprintf(svg, i ? "L%.1f %.1f" : "M%.1f %.1fh0.5", plot_x(plot, series->points[i].x),
                plot_y(plot, series->points[i].y));
    fputs("\"/>\n", svg);
    write_text(svg, x + 26, y + 4, "", series->name);
}

void chart_print_plots(FILE *svg, SvgKind kind, const Plot *plots, int count) {
    int legend_columns = 1, pitch = PLOT_HEIGHT + 2 * MARGIN;
    for (int i = 0; i < count; i++)
        legend_columns = max_int(legend_columns, divide_up(plots[i].series_count, LEGEND_ROWS));
    open_svg(svg, kind, 2 * MARGIN + PLOT_WIDTH + legend_columns * LEGEND_WIDTH, count * pitch);
    for (int i = 0; i < count; i++) {
        fprintf(svg, "<g transform=\"translate(%d %d)\">\n", MARGIN, MARGIN + i * pitch);
        write_axes(svg, &plots[i]);
        for (int j = 0; j < plots[i].series_count; j++)
            write_series(svg, &plots[i], j);
        fputs("</g>\n", svg);
    }
    fputs("</svg>\n", svg);
}

bool chart_write_plots(const char *path, const Plot *plots, int count, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    chart_print_plots(file.stream, SVG_FILE, plots, count);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

static void write_row(FILE *svg, const Matrix *matrix, int row) {
    const int *cells = matrix->cells + (size_t)row * matrix->size;
    double total = 0;
    for (int i = 0; i < matrix->size; i++)
        total += cells[i];
    int y = NAMES_ROOM + row * CELL;
    write_text(svg, NAMES_ROOM - 6, y + 20, "text-anchor=\"end\"", matrix->names[row]);
    for (int i = 0; i < matrix->size; i++) {
        if (cells[i] == 0)
            continue;
        int x = NAMES_ROOM + i * CELL;
        fprintf(svg,
                "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#3d8be0\" "
                "fill-opacity=\"%.2f\"/>\n",
                x, y, CELL - 1, CELL - 1, 0.08 + 0.8 * cells[i] / total);
        write_number(svg, x + CELL / 2., y + 20, "text-anchor=\"middle\" font-size=\"10\"",
                     cells[i]);
    }
}

void chart_print_matrix(FILE *svg, SvgKind kind, const Matrix *matrix) {
    int side = NAMES_ROOM + (matrix->size + 1) * CELL;
    open_svg(svg, kind, max_int(side, PLOT_WIDTH), side);
    write_text(svg, 12, 20, "font-weight=\"bold\"", matrix->title);
    for (int i = 0; i < matrix->size; i++) {
        write_text(svg, 6 - NAMES_ROOM, NAMES_ROOM + i * CELL + 20, "transform=\"rotate(-90)\"",
                   matrix->names[i]);
        write_row(svg, matrix, i);
    }
    fputs("</svg>\n", svg);
}
