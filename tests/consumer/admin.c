// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/fs.h>
#include <linux/namei.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/uio.h>

#include "admin.h"
#include "shell.h"

#define PATH_SIZE 128
#define PARAMETERS "/sys/module/ib_cm/parameters/"

struct saved_param {
	struct kunit *test;
	char path[PATH_SIZE];
	long value;
};

bool admin_module_is_ours(void)
{
	struct path path;

	if (kern_path("/sys/module/ib_cm/version", 0, &path))
		return false;
	path_put(&path);
	return true;
}
EXPORT_SYMBOL_GPL(admin_module_is_ours);

/* A deferred close would pin the module that owns the file. */
KUNIT_DEFINE_ACTION_WRAPPER(close_file, __fput_sync, struct file *);

struct file *admin_open(struct kunit *test, const char *path)
{
	struct file *file = filp_open(path, O_RDONLY, 0);

	KUNIT_ASSERT_NOT_ERR_OR_NULL_MSG(test, file, "opening %s", path);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, close_file, file), 0);
	return file;
}
EXPORT_SYMBOL_GPL(admin_open);

/* kernel_read() refuses debugfs, but these are all seq_files underneath. */
ssize_t admin_read_on(struct file *file, char *text, size_t size)
{
	struct kvec vec = { text, size };
	struct iov_iter iter;
	struct kiocb iocb;
	ssize_t ret;

	init_sync_kiocb(&iocb, file);
	iocb.ki_pos = file->f_pos;
	iov_iter_kvec(&iter, ITER_DEST, &vec, 1, size);
	do {
		ret = seq_read_iter(&iocb, &iter);
	} while (ret > 0);
	file->f_pos = iocb.ki_pos;
	return ret ?: size - iov_iter_count(&iter);
}
EXPORT_SYMBOL_GPL(admin_read_on);

void admin_read(struct kunit *test, const char *path, char *text, size_t size)
{
	struct file *file = filp_open(path, O_RDONLY, 0);
	ssize_t length;

	KUNIT_ASSERT_NOT_ERR_OR_NULL_MSG(test, file, "opening %s", path);
	length = admin_read_on(file, text, size);
	close_file(file);
	KUNIT_ASSERT_GE_MSG(test, length, 0, "reading %s", path);
	KUNIT_ASSERT_LT_MSG(test, length, size, "%s is too long", path);
	text[length] = '\0';
}
EXPORT_SYMBOL_GPL(admin_read);

static long read_number(struct kunit *test, const char *path)
{
	char text[32];
	long value;

	admin_read(test, path, text, sizeof(text));
	if (text[0] == 'Y' || text[0] == 'N')
		return text[0] == 'Y';
	KUNIT_ASSERT_EQ_MSG(test, kstrtol(text, 10, &value), 0, "%s holds %s", path, text);
	return value;
}

static void write_number(struct kunit *test, const char *path, long value)
{
	struct file *file = filp_open(path, O_WRONLY, 0);
	char text[32];
	int length = scnprintf(text, sizeof(text), "%ld", value);
	loff_t pos = 0;
	ssize_t ret;

	KUNIT_ASSERT_NOT_ERR_OR_NULL_MSG(test, file, "opening %s", path);
	ret = kernel_write(file, text, length, &pos);
	__fput_sync(file);
	KUNIT_ASSERT_EQ_MSG(test, ret, length, "writing %s to %s", text, path);
}

long admin_stat(struct kunit *test, const char *group, const char *name)
{
	char *text = kunit_kmalloc(test, SZ_8K, GFP_KERNEL), *rest = text, *line;
	char row_group[32], row_name[64];
	long count, sum = 0;
	bool found = false;

	KUNIT_ASSERT_NOT_NULL(test, text);
	admin_read(test, "/sys/kernel/debug/ib_cm/stats", text, SZ_8K);
	while ((line = strsep(&rest, "\n"))) {
		if (sscanf(line, "%31s %63s %ld", row_group, row_name, &count) != 3 ||
		    strcmp(row_group, group) || (name && strcmp(row_name, name)))
			continue;
		sum += count;
		found = true;
	}
	kunit_kfree(test, text);
	KUNIT_ASSERT_TRUE_MSG(test, found, "stats has no row %s %s", group, name ?: "");
	return sum;
}
EXPORT_SYMBOL_GPL(admin_stat);

long admin_counter(struct kunit *test, struct ib_device *device, u32 port,
		   const char *name)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%u/%s",
		 dev_name(&device->dev), port, name);
	return read_number(test, path);
}
EXPORT_SYMBOL_GPL(admin_counter);

long admin_get_param(struct kunit *test, const char *name)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), PARAMETERS "%s", name);
	return read_number(test, path);
}
EXPORT_SYMBOL_GPL(admin_get_param);

static void restore_param(void *param)
{
	struct saved_param *saved = param;

	write_number(saved->test, saved->path, saved->value);
}

void admin_set_param(struct kunit *test, const char *name, long value)
{
	struct saved_param *saved = kunit_kzalloc(test, sizeof(*saved), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, saved);
	saved->test = test;
	snprintf(saved->path, sizeof(saved->path), PARAMETERS "%s", name);
	saved->value = read_number(test, saved->path);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, restore_param, saved), 0);
	write_number(test, saved->path, value);
}
EXPORT_SYMBOL_GPL(admin_set_param);

/*
 * The core shows this count nowhere. It lies just before the attribute, past a
 * work item. The rxe suites check this knowledge before they rely on it.
 */
unsigned int admin_gid_references(const struct ib_gid_attr *attr)
{
	const void *work = (const void *)attr - sizeof(struct work_struct);

	return kref_read(work - sizeof(long));
}
EXPORT_SYMBOL_GPL(admin_gid_references);

void admin_shell(struct kunit *test, const char *format, ...)
{
	char command[512];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	KUNIT_ASSERT_LT(test, length, sizeof(command));
	KUNIT_ASSERT_EQ_MSG(test, run_shell(command), 0, "%s", command);
}
EXPORT_SYMBOL_GPL(admin_shell);
