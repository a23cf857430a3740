#include "output/html_report.h"

#include "base/alloc.h"
#include "base/file.h"
#include "output/html_pictures.h"
#include "output/score_charts.h"

static const char style[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2330;background:#fff;max-width:1240px;"
    "margin:0 auto;padding:16px 24px 64px}"
    "h1{margin:16px 0 0}h1,td,figcaption,p{overflow-wrap:anywhere}"
    "h2{margin:40px 0 6px;padding-bottom:4px;border-bottom:1px solid #dde1e8}"
    "p{margin:6px 0;color:#4a5568}nav a{margin-right:16px;color:#1f5fb4}"
    ".figures{display:flex;flex-wrap:wrap;gap:12px;margin:18px 0}"
    ".figures div{background:#f1f4f9;border-radius:8px;padding:8px 18px;color:#4a5568}"
    ".figures b{display:block;font-size:26px;color:#1c2330}"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "th,td{padding:3px 12px;text-align:right;border-bottom:2px solid #fff}"
    "th:first-child,td:first-child{text-align:left;max-width:360px}tfoot{font-weight:bold}"
    "td.bar{min-width:80px;background:linear-gradient(90deg,#c5dcf7 var(--v),#f4f6fa var(--v));"
    "border-left:4px solid #fff}"
    ".charts,.pictures{gap:14px;align-items:start}"
    ".charts{display:flex;flex-wrap:wrap}.charts>svg{zoom:.64}"
    ".charts>svg,.wide>svg{max-width:100%;height:auto}.wide{overflow-x:auto}"
    ".pictures{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(480px,100%),1fr));"
    "margin-top:12px}"
    "figure{margin:0;cursor:zoom-in}figure:focus{grid-column:1/-1;outline:0;cursor:auto}"
    "figure div{position:relative}figure img{display:block;width:100%}"
    "figure svg{position:absolute;inset:0;width:100%;height:100%}"
    "figure rect{fill:none;stroke:currentColor;stroke-width:2px}"
    "figure text{fill:currentColor;stroke:#000;stroke-width:3px;paint-order:stroke;"
    "stroke-linejoin:round;font:bold 13px sans-serif}figure:focus text{font-size:16px}"
    "figcaption{font-size:13px;color:#4a5568}"
    "label{margin:0 12px 0 2px;padding:2px 8px;border-radius:4px;background:#1c2330}"
    ".hit{color:#4ade80}.miss{color:#fde047}.false{color:#ff6b6b}.confused{color:#5fd4ff}"
    ".suspect{color:#f78bff}.miss rect{stroke-dasharray:5 3}.hit rect{stroke-width:1px}"
    ".suspect rect{stroke-width:3px}"
    "#hit:not(:checked)~* g.hit,#miss:not(:checked)~* g.miss,#false:not(:checked)~* g.false,"
    "#confused:not(:checked)~* g.confused,#suspect:not(:checked)~* g.suspect,"
    "#names:not(:checked)~* figure text{display:none}label[for=names]{color:#fff}";

static void print_head(FILE *html, const HtmlReport *report) {
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "img-src data:; style-src 'unsafe-inline'\">\n<title>",
          html);
    print_markup_text(html, report->title);
    fprintf(html, "</title>\n<style>%s</style></head><body>\n<h1>", style);
    print_markup_text(html, report->title);
    fputs("</h1>\n<p>", html);
    print_markup_text(html, report->subtitle ? report->subtitle : "");
    fputs("</p>\n", html);
}

static void print_summary(FILE *html, const HtmlReport *report) {
    const Scores *scores = report->scores;
    fprintf(html,
            "<div class=\"figures\"><div><b id=\"ap50\">%.3f</b>AP50</div>"
            "<div><b>%.3f</b>AP, IoU 0.50 to 0.95</div><div><b>%.3f</b>best F1</div>"
            "<div><b>%g</b>its threshold</div><div><b>%d</b>pictures</div>"
            "<div><b>%d</b>objects</div></div>\n"
            "<nav>%s<a href=\"#classes\">Classes</a><a href=\"#curves\">Curves</a>"
            "<a href=\"#confusion\">Confusion matrix</a><a href=\"#worst\">Worst pictures</a>"
            "<a href=\"#labels\">Likely label errors</a></nav>\n",
            scores->overall.ap50, scores->overall.ap, scores->best_f1, scores->best_thresh,
            scores->pictures, scores->overall.counts.objects,
            report->plot_count ? "<a href=\"#training\">Training</a>" : "");
}

static void print_row(FILE *html, const Score *score, const char *name) {
    const Counts *counts = &score->counts;
    fputs("<tr><td>", html);
    print_markup_text(html, name);
    fprintf(html, "</td><td>%d</td><td>%d</td><td>%d</td>", counts->objects,
            counts->objects - counts->true_positives, counts->false_positives);
    const double rates[] = {counts->precision, counts->recall, counts->f1, score->ap50, score->ap};
    for (int i = 0; i < COUNT_OF(rates); i++) {
        if (counts->objects > 0)
            fprintf(html, "<td class=\"bar\" style=\"--v:%.0f%%\">%.3f</td>", 100 * rates[i],
                    rates[i]);
        else
            fputs("<td>-</td>", html);
    }
    fputs("</tr>\n", html);
}

static void print_classes(FILE *html, const HtmlReport *report) {
    const Scores *scores = report->scores;
    fprintf(html,
            "<h2 id=\"classes\">Precision and recall by class</h2>\n"
            "<p>Counts are of detections with a confidence above %g, at IoU %g.</p>\n"
            "<div class=\"wide\"><table><thead><tr><th>class</th><th>objects</th><th>missed</th>"
            "<th>false</th><th>precision</th><th>recall</th><th>F1</th><th>AP50</th><th>AP</th>"
            "</tr></thead><tbody>\n",
            scores->options.threshold, scores->options.iou_threshold);
    for (int i = 0; i < scores->class_count; i++) {
        const Score *score = &scores->classes[i].score;
        if (score->counts.objects > 0 || score->counts.false_positives > 0)
            print_row(html, score, report->names->items[i]);
    }
    fputs("</tbody><tfoot>", html);
    print_row(html, &scores->overall, "(all)");
    fputs("</tfoot></table></div>\n", html);
}

static void print_charts(FILE *html, const HtmlReport *report) {
    fputs("<h2 id=\"curves\">Curves</h2>\n<div class=\"charts\">", html);
    print_precision_recall(html, SVG_INLINE, report->scores, report->names);
    print_rates_by_threshold(html, SVG_INLINE, report->scores);
    fputs("</div>\n<h2 id=\"confusion\">Confusion matrix</h2>\n<div class=\"wide\">", html);
    print_confusion(html, SVG_INLINE, report->scores, report->names);
    fputs("</div>\n", html);
}

bool html_report_write(const HtmlReport *report, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    FILE *html = file.stream;
    print_head(html, report);
    print_summary(html, report);
    if (report->plot_count > 0) {
        fputs("<h2 id=\"training\">Training</h2>\n<div class=\"charts\">", html);
        for (int i = 0; i < report->plot_count; i++)
            chart_print_plots(html, SVG_INLINE, &report->plots[i], 1);
        fputs("</div>\n", html);
    }
    print_classes(html, report);
    print_charts(html, report);
    print_mistakes(html, report);
    fputs("</body></html>\n", html);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}
