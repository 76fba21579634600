// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks of what debugfs and the trace buffer say. */
#include <linux/glob.h>
#include <linux/sizes.h>

#include "run.h"

#define TEXT_SIZE	SZ_256K
#define LINE_SIZE	512

char *read_file(struct scenario *s, const char *path)
{
	if (!s->run->text)
		s->run->text = run_alloc(s, TEXT_SIZE);
	admin_read(s->test, path, s->run->text, TEXT_SIZE);
	return s->run->text;
}

/* Leaves the last match in @found. */
static int match_lines(const char *text, const char *pattern, char *found)
{
	char line[LINE_SIZE];
	int count = 0;
	size_t len;

	for (; *text; text += len + !!text[len]) {
		len = strchrnul(text, '\n') - text;
		strscpy(line, text, min(len + 1, sizeof(line)));
		if (glob_match(pattern, line)) {
			strscpy(found, line, LINE_SIZE);
			count++;
		}
	}
	return count;
}

int count_lines(struct scenario *s, const char *text, const char *format, ...)
{
	char pattern[LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(pattern, sizeof(pattern), format, args);
	va_end(args);
	return match_lines(text, pattern, run_alloc(s, LINE_SIZE));
}

char *__one_line(struct scenario *s, const char *text, const char *format, ...)
{
	char pattern[LINE_SIZE], *found = run_alloc(s, LINE_SIZE);
	size_t len = strlen(text);
	va_list args;
	int count;

	va_start(args, format);
	vsnprintf(pattern, sizeof(pattern), format, args);
	va_end(args);
	count = match_lines(text, pattern, found);
	if (count != 1)
		KUNIT_FAIL_AND_ABORT(s->test, "%s: %d lines match '%s'. The text ends:\n%s",
				     s->run->where, count, pattern, text + len - min(len, 600UL));
	return found;
}

s64 column(struct scenario *s, const char *line, unsigned int index)
{
	s64 value = 0;

	while (index--)
		line = skip_spaces(strchrnul(line, ' '));
	__check(s, "reading a number", sscanf(line, " %lld", &value) == 1, true, true);
	return value;
}

void __check_no_private_data(struct scenario *s, const char *text)
{
	static const char *const separators[] = { "", " ", ":", "-", "," };
	const u8 *samples[] = { some_data, some_data + 'J', some_info };
	unsigned int i, j;
	char form[24];

	for (i = 0; i < ARRAY_SIZE(samples); i++) {
		const u8 *b = samples[i];

		strscpy(form, b, 5);
		__check(s, "raw private data", !!strstr(text, form), false, false);
		for (j = 0; j < ARRAY_SIZE(separators); j++) {
			const char *gap = separators[j];

			snprintf(form, sizeof(form), "%02x%s%02x%s%02x%s%02x%s%02x", b[0], gap, b[1],
				 gap, b[2], gap, b[3], gap, b[4]);
			__check(s, form, !!strstr(text, form), false, false);
		}
	}
}
