/* The little of XML that powermetrics writes, which is not always well formed.
 * Each function takes a position and returns the next, or NULL where the structure is broken. */
#ifndef PLIST_XML_H
#define PLIST_XML_H

#include "state.h"

#define LONGEST_KEY 200

typedef struct {
    Scanner *s;
    Sample *sample;
    const char *broke_at;
    int depth;
    bool recognised, is_summary;
    size_t cluster; /* the one being read, or NO_CLUSTER */
} Plist;

static inline const char *broken(Plist *plist, const char *p) {
    plist->broke_at = p;
    return NULL;
}

/* Passes over comments and lines from stderr. It stops short at a NUL or at what is left of a tag. */
static __attribute__((noinline)) const char *skip_to_tag(const char *p) {
    for (;; p++) {
        if (STARTS(p, "<!--")) p += 4;
        if (STARTS(p, "-->")) p += 2;
        else if (*p == '<' || *p == '>' || *p == '\0') return p;
        else if ((*p == '*' && STARTS(p, SAMPLE_MARK)) || (*p == 'M' && STARTS(p, HEADER_MARK))) return p;
    }
}

static inline const char *next_tag(const char *p) {
    p += *p == '\n';
    if (*p == '<' && p[1] != '!') return p;
    while (is_blank(*p) || *p == '\n') p++;
    return *p == '<' && p[1] != '!' ? p : skip_to_tag(p);
}

/* The next `<` or NUL. */
static inline const char *text_end(const char *p) {
    for (;; p += sizeof(uint64_t)) {
        uint64_t found = bytes_equal(load_word(p), '<') | bytes_equal(load_word(p), 0);
        if (found) return p + __builtin_ctzll(found) / 8;
    }
}

/* Finds `</string>`. Process names are written unescaped, so a `<` alone does not end one. */
static const char *string_end(Plist *plist, const char *p) {
    for (;; p++) {
        p = text_end(p);
        if (STARTS(p, "</string>")) return p;
        if (!*p || p[-1] == '\n' || STARTS(p, PROLOGUE_MARK) || STARTS(p, "<plist ") || STARTS(p, "<key>"))
            return broken(plist, p);
    }
}

static size_t put_utf8(char *out, unsigned long point) {
    size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, point >>= 6) out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(size == 1 ? point : (0xf00u >> size & 0xf0) | point);
    return size;
}

/* Decodes entities into the scanner's scratch space. An `&` that starts none is itself. */
static const char *unescape(Scanner *s, const char *p, const char *end, size_t *size) {
    s->scratch.count = 0;
    char *start = array_add(&s->scratch, (size_t)(end - p)), *out = start;
    while (p < end) {
        if (*p != '&') *out++ = *p++;
        else if (EAT(p, "&amp;")) *out++ = '&';
        else if (EAT(p, "&lt;")) *out++ = '<';
        else if (EAT(p, "&gt;")) *out++ = '>';
        else if (EAT(p, "&quot;")) *out++ = '"';
        else if (EAT(p, "&apos;")) *out++ = '\'';
        else {
            bool hex = STARTS(p, "&#x");
            char *after = NULL;
            unsigned long point = p[1] == '#' ? strtoul(p + 2 + hex, &after, hex ? 16 : 10) : 0;
            if (point && point <= 0x10ffff && *after == ';') {
                out += put_utf8(out, point);
                p = after + 1;
            } else {
                *out++ = *p++;
            }
        }
    }
    *size = (size_t)(out - start);
    return start;
}

static inline void descend(Plist *plist) {
    if (++plist->depth > MAX_NESTING) longjmp(plist->s->on_failure, SCAN_TOO_DEEP);
}

static const char *skip_value(Plist *plist, const char *p);

static const char *skip_container(Plist *plist, const char *p, bool is_dict) {
    descend(plist);
    for (;;) {
        p = next_tag(p);
        if (is_dict ? EAT(p, "</dict>") : EAT(p, "</array>")) break;
        if (is_dict && EAT(p, "<key>")) {
            p = text_end(p);
            if (!EAT(p, "</key>")) return broken(plist, p);
            p = next_tag(p);
        }
        if (!(p = skip_value(plist, p))) return NULL;
    }
    plist->depth--;
    return p;
}

#define SKIP_ELEMENT(tag) \
    if (EAT(p, "<" tag ">")) return p = text_end(p), EAT(p, "</" tag ">") ? p : broken(plist, p)

static const char *skip_value(Plist *plist, const char *p) {
    SKIP_ELEMENT("integer");
    SKIP_ELEMENT("real");
    if (EAT(p, "<string>")) return (p = string_end(plist, p)) ? p + strlen("</string>") : NULL;
    if (EAT(p, "<dict>")) return skip_container(plist, p, true);
    if (EAT(p, "<array>")) return skip_container(plist, p, false);
    SKIP_ELEMENT("date");
    SKIP_ELEMENT("data");
    if (*p != '<') return broken(plist, p);
    const char *after = p + 1;
    while (is_letter(*after)) after++;
    after = skip_blanks(after);
    return EAT(after, "/>") ? after : broken(plist, after);
}

#endif
