// Finds the pictures that annotation files name, often by paths of the machine that made them.
#include "data/collection.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "image/decode.h"
#include "input/list.h"

// Label Studio writes the address of an upload, such as /data/local-files/?d=my%20cat.jpg.
static void decode_address(char *path) {
    char *query = strstr(path, "?d="), *to = path;
    if (query)
        memset(query, '/', strlen("?d="));
    path[strcspn(path, "?")] = '\0';
    for (const char *at = path; *at; at++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *to++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *to++ = *at;
        }
    }
    *to = '\0';
}

// It also puts eight hexadecimal digits and a dash before the name of an upload.
static void drop_upload_prefix(char *path) {
    enum { UPLOAD_DIGITS = 8 };
    char *name = (char *)path_name(path);
    if (strspn(name, "0123456789abcdef") == UPLOAD_DIGITS && name[UPLOAD_DIGITS] == '-')
        memmove(name, name + UPLOAD_DIGITS + 1, strlen(name + UPLOAD_DIGITS));
}

// Takes `path`.
static char *if_picture(char *path) {
    if (path_has_extension(path, PICTURE_EXTENSIONS) && path_is_file(path))
        return path;
    free(path);
    return NULL;
}

static char *as_written(const char *file, const char *written) {
    char *folder = path_folder(file);
    char *path = written[0] == '/' ? must_strdup(written) : path_join(folder, written);
    free(folder);
    return if_picture(path);
}

// Frames of many videos share their names, which makes a search slow. These places need none.
static char *in_usual_place(const char *root, const char *file, const char *written) {
    static const char *const folders[] = {"", "images/", "JPEGImages/"};
    const char *below = strstr(file, "/Annotations/");
    char *found = NULL;
    for (int i = 0; i < COUNT_OF(folders) && !found; i++) {
        if (below && i > 0) {
            const char *rest = below + strlen("/Annotations/");
            found = if_picture(must_format("%.*s/%s%.*s%s", (int)(below - file), file, folders[i],
                                           (int)(path_name(file) - rest), rest, written));
        }
        for (const char *end = written + (written[0] == '/'); !found && strchr(end, '/');
             end = strchr(end, '/') + 1)
            if (!strstr(end, "./"))
                found = if_picture(must_format("%s/%s%s", root, folders[i], end));
    }
    return found;
}

static char *search(Collection *collection, const char *file, const char *written,
                    const char **equal_match) {
    char *tidy = tidy_path(written), *found = as_written(file, tidy);
    // The tree's spelling of a path is preferred, since it tells the split.
    bool is_spelt_otherwise =
        found && (tidy[0] == '/' ? collection->root[0] != '/' : strstr(tidy, "./") != NULL);
    found = found ? found : in_usual_place(collection->root, file, tidy);
    *equal_match = NULL;
    if (!found || is_spelt_otherwise) {
        const FileTree *tree = collection_tree(collection);
        const char *inside = file_tree_find(tree, tidy, PICTURE_EXTENSIONS, file, equal_match);
        for (int attempt = 0; attempt < 2 && !inside && !*equal_match && !found; attempt++) {
            (attempt == 0 ? decode_address : drop_upload_prefix)(tidy);
            inside = file_tree_find(tree, tidy, PICTURE_EXTENSIONS, file, equal_match);
        }
        if (inside && (!found || same_file(inside, found))) {
            free(found);
            found = must_strdup(inside);
        }
    }
    free(tidy);
    return found;
}

static char *find_picture(Collection *collection, const Annotation *annotation, const char *written,
                          Severity severity) {
    const char *equal_match;
    char *found = search(collection, annotation->file, written, &equal_match);
    if (!found && !equal_match)
        found = if_picture(must_strdup(written)); // from the working directory
    if (!found && equal_match)
        faults_add(collection->faults, FAULT_ERROR, annotation->file, annotation->line,
                   "more than one picture fits \"%s\", such as %s; give the path of the right one, "
                   "or rename the others",
                   written, equal_match);
    else if (!found)
        faults_add(collection->faults, severity, annotation->file, annotation->line,
                   "its picture \"%s\" is not in %s%s; put it there, or export again with the "
                   "pictures",
                   written, collection->root,
                   severity == FAULT_WARNING ? ", so its labels are left out" : "");
    return found;
}

void collection_add_named(Collection *collection, Annotation *annotation, const char *written) {
    char *picture = find_picture(collection, annotation, written, FAULT_ERROR);
    annotation->picture = picture;
    collection_add(collection, annotation);
    free(picture);
}

char *collection_find_own_picture(Collection *collection, const Annotation *annotation,
                                  const char *written) {
    const char *file = annotation->file, *name = path_name(file), *equal_match;
    // The written extension tells a.jpg from a.png.
    bool has_extension = written && path_has_extension(written, PICTURE_EXTENSIONS);
    char *own = must_format("%.*s%s", (int)(path_extension(name) - name), name,
                            has_extension ? path_extension(written) : ".jpg");
    char *found = search(collection, file, own, &equal_match);
    if (!found)
        found = find_picture(collection, annotation, written && *written ? written : own,
                             FAULT_WARNING);
    free(own);
    return found;
}
