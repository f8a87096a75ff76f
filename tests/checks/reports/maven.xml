<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="pantry.CupsTest" time="0.007" tests="3" errors="0" skipped="1" failures="1">
  <testcase name="later" classname="pantry.CupsTest" time="0">
    <skipped/>
  </testcase>
  <testcase name="right" classname="pantry.CupsTest" time="0"/>
  <testcase name="wrong" classname="pantry.CupsTest" time="0.005">
    <failure message="expected:&lt;240&gt; but was:&lt;1&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<240> but was:<1>
	at pantry.CupsTest.wrong(CupsTest.java:5)
]]></failure>
  </testcase>
</testsuite>
