SOURCES += cuda/absent.c
