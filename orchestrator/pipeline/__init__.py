"""Joins the stages: plan, execute, analyse, report and publish. Every entry point goes through here."""
