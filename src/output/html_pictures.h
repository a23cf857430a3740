// The part of the HTML report that shows pictures: the worst, and those with likely label errors.
#pragma once

#include "output/html_report.h"

void print_mistakes(FILE *html, const HtmlReport *report);
