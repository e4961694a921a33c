// Package rows reads and rewrites the row images of a binary log.
//
// A TABLE_MAP event describes a table's columns ([Table]). The rows events
// after it ([Event]) hold images, one for an insert or a delete and two for an
// update:
//
//	[value options, partial bits]  after images of partial updates only
//	NULL bits                      one for each column in the image
//	values                         one for each of those that is not NULL
//
// Values carry no type and most carry no length, so an image can be cut up
// only with its Table. A [Walker] does that without copying or allocating.
// What it yields is still in MySQL's storage format: the methods of [Column]
// decode, and encode, only the values that a caller asks for.
package rows
