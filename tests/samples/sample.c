/* Copyright 2024 The Farm. A grain store's scale. */

#include <stdio.h>
#include "scale.h"

#define BAG_KG 25
#define NET(kg) \
    ((kg) - tare)

typedef struct {
    const char *name;
    int bags;
} grain;

static int tare = 2;

static const grain stock[] = {
    {"barley", 40},
    {"oats", 12},
    {"rye", 7},
};

/* The weight of one kind of grain, or -1 if it is unknown. */
int weigh(unsigned kind)
{
    if (kind >= sizeof stock / sizeof *stock) {
        fputs("unknown grain: }\n", stderr);
        return -1;
    }
    return NET(stock[kind].bags * BAG_KG);
}

#ifdef WIDE_SCALE
long read_scale(long port)
#else
int read_scale(int port)
#endif
{
    return poll_port(port) / 4 - tare;
}
