#!/bin/sh
# Run this in the folder where the check ran.
metagate explain native 'ldexp(u8[], f16[])' --meta recorded:predicted.txt --real recorded:recording.txt
