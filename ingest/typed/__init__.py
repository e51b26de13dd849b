"""Speeds in sentences, lists, tables and labelled lines, from a person or a program that has no parser."""
